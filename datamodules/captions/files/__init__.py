"""The files that captions come in. `read.read_captions` opens any; each can write part of itself back."""
