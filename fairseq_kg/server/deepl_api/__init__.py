"""The endpoints of DeepL's API."""
