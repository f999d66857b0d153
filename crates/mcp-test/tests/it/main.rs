//! Tests of the kit, and of the client and the server together.

mod kit;
