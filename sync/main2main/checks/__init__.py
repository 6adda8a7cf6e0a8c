"""One kind of trouble a file. A check is given a use and a `Case`, and yields `Problem`s."""
