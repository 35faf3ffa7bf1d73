//! Documents, expressions and checked applications.
