# A placeholder, which names no table. Replace it in your overlay.
version: 1
tables: []
