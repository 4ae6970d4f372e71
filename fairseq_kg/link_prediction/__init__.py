"""Link prediction with a kg_seq2seq model."""
