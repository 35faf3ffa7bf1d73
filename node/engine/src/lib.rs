//! The message box and instance actors, as a pure state machine.
