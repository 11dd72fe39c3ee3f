//! Serializes a declared schema in the schema language, which has its own limit on nesting.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

use super::{StructField, language};

pub fn serialize<S: Serializer>(members: &[StructField], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&language::show(members))
}

pub fn deserialize<'de, D: Deserializer<'de>, T: From<Vec<StructField>>>(
    input: D,
) -> Result<T, D::Error> {
    let members = match &*String::deserialize(input)? {
        "" => Vec::new(),
        text => language::parse(text).map_err(D::Error::custom)?,
    };
    Ok(members.into())
}
