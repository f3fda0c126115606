"""Tables whose cells are text: delimited files and spreadsheets."""
