"""Many operations: a report each and one table (`zoo cases`), and searching them (`zoo find`)."""
