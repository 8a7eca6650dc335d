"""One short module per method. `adsh_cli.catalog` lists them."""
