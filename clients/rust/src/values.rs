//! Short ways to make the values that requests hold.

use prost_types::{Struct, Value};

use crate::v1::{Entry, Image, Part, Scope, Session, part};
use crate::{Error, Result};

/// Metadata from keys and values: `metadata([("trip", 3.into()), ("seat", "12C".into())])`.
pub fn metadata<K: Into<String>>(fields: impl IntoIterator<Item = (K, Value)>) -> Struct {
    let fields = fields.into_iter().map(|(key, value)| (key.into(), value));
    Struct { fields: fields.collect() }
}

/// A 64-bit integer for metadata, which holds only doubles. It refuses one that would be rounded.
pub fn integer(number: i64) -> Result<Value> {
    let double = number as f64;
    // Through i128, since a cast back to i64 would saturate and hide the rounding of i64::MAX.
    if double as i128 == i128::from(number) {
        return Ok(double.into());
    }
    Err(Error::invalid("metadata", format!("would round {number}: use a string or a payload")))
}

impl Scope {
    /// One user's memories in the default store.
    pub fn user(user_id: impl Into<String>) -> Self {
        Self { user_id: user_id.into(), ..Self::default() }
    }
}

impl Session {
    /// One user's conversation in the client's org and app.
    pub fn new(user_id: impl Into<String>, session_id: impl Into<String>) -> Self {
        Self { user_id: user_id.into(), session_id: session_id.into(), ..Self::default() }
    }
}

impl Entry {
    /// A message with a role, such as "user" or "assistant".
    pub fn message(role: impl Into<String>, content: impl Into<String>) -> Self {
        Self { role: role.into(), content: content.into(), ..Self::default() }
    }

    /// A provider's own message as JSON. The server derives its role and content.
    pub fn payload(json: impl Into<String>) -> Self {
        Self { payload_json: json.into(), ..Self::default() }
    }
}

impl Part {
    /// Text that is searched together with the memory's content.
    pub fn text(text: impl Into<String>) -> Self {
        Self { value: Some(part::Value::Text(text.into())) }
    }

    /// A PNG, JPEG, GIF or WebP image.
    pub fn image(media_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        let image = Image { media_type: media_type.into(), data: data.into(), ..Image::default() };
        Self { value: Some(part::Value::Image(image)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_is_exact_or_refused() {
        for exact in [0, -3, 1 << 53, 1 << 60, i64::MIN] {
            assert_eq!(integer(exact).unwrap(), Value::from(exact as f64));
        }
        for rounded in [(1 << 53) + 1, i64::MAX] {
            assert!(integer(rounded).is_err());
        }
    }
}
