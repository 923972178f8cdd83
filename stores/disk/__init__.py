"""Files in the home that are not settings: writing them safely, locking and watching them."""
