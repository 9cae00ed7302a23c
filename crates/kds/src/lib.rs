//! The protocol between global and its zones.
