pub mod byte_dot;
mod one_thread;
pub mod runner;
mod watch;
