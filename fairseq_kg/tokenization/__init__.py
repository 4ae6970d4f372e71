"""Token encoding, and the SentencePiece, word and pretrained tokenizers."""
