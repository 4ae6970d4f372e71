from fairseq_kg.cli import main

main()
