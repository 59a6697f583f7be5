"""Tables, as users save them and as spreadsheets open them."""
