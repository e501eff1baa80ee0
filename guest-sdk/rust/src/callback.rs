//! This module holds the values that `Self::a_callback` stands for.

use std::marker::PhantomData;

use serde::Serialize;
use serde_json::value::RawValue;

/// This type marks a callback that can be given to a request.
#[derive(Clone, Copy, Debug)]
pub struct Ready;

/// This type marks a callback that takes state of type `T`, and must be given it with `with` first.
#[derive(Debug)]
pub struct Needs<T>(PhantomData<T>);

macro_rules! handler {
    ($(#[$doc:meta])* $kind:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $kind<S = Ready> {
            pub(crate) name: &'static str,
            /// An error is reported when the request is output.
            pub(crate) state: Option<Result<Box<RawValue>, String>>,
            marker: PhantomData<S>,
        }

        impl<S> $kind<S> {
            #[doc(hidden)]
            pub const fn __named(name: &'static str) -> Self {
                Self { name, state: None, marker: PhantomData }
            }
        }

        impl<T: Serialize> $kind<Needs<T>> {
            /// Gives the value of its last parameter, which travels with the request as JSON.
            pub fn with(self, state: T) -> $kind {
                let state = serde_json::value::to_raw_value(&state).map_err(|error| format!("the state for {}: {error}", self.name));
                $kind { name: self.name, state: Some(state), marker: PhantomData }
            }
        }
    };
}

handler! {
    /// A callback is a method that takes a [`Response`](crate::Response).
    Callback
}

handler! {
    /// An errback is a method that takes a [`Failure`](crate::Failure).
    Errback
}
