"""One folder per menu and one file per analysis; `registry` finds them."""
