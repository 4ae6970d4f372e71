"""An HTTP server with the APIs of DeepL and LibreTranslate, and a web page."""
