#![doc = include_str!("../README.md")]

pub mod context;
pub mod user;
