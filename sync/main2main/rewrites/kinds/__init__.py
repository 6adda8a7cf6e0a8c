"""One kind of rewrite a file. Each adds to the `Fix` that it is given and says what it did, or raises `Unsure`."""
