//! A Unity Catalog client: sign-in, listing, credential vending and catalog commits.
