//! Extracts data that pages carry in formats of their own.

pub mod csv;
pub mod literal;
pub mod marshal;
pub mod price;
pub mod schema;
pub mod sitemap;
pub mod table;
