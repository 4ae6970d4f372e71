"""Searching for outputs and putting names into them. It works on tokens, with fairseq or CTranslate2."""
