//! The start of a SequenceFile: classes, compression and the sync bytes.

use std::io::{self, Read};

use mrhost_batch::DataType;

use super::vint;
use crate::codec::Codec;

const MAGIC: [u8; 3] = *b"SEQ";
/// Hadoop has written this version since 2007.
const VERSION: u8 = 6;
/// This is Java's own limit on the name of a class.
const MAX_CLASS_NAME: usize = 65_535;

/// The class of a file's keys or values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    Null,
    Text,
    Bytes,
    Int,
    Long,
    Float,
    Double,
    /// This is any other class, whose serialized bytes are passed on.
    Other,
}

const WRITABLES: [(&str, Writable); 7] = [
    ("org.apache.hadoop.io.NullWritable", Writable::Null),
    ("org.apache.hadoop.io.Text", Writable::Text),
    ("org.apache.hadoop.io.BytesWritable", Writable::Bytes),
    ("org.apache.hadoop.io.IntWritable", Writable::Int),
    ("org.apache.hadoop.io.LongWritable", Writable::Long),
    ("org.apache.hadoop.io.FloatWritable", Writable::Float),
    ("org.apache.hadoop.io.DoubleWritable", Writable::Double),
];

const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";
const CODECS: [(&str, Codec); 7] = [
    ("DefaultCodec", Codec::Deflate),
    ("DeflateCodec", Codec::Deflate),
    ("GzipCodec", Codec::Gzip),
    ("BZip2Codec", Codec::Bzip2),
    ("ZStandardCodec", Codec::Zstd),
    ("SnappyCodec", Codec::Snappy),
    ("Lz4Codec", Codec::Lz4),
];

impl Writable {
    /// Returns the types of the fields that an object of this class becomes.
    pub fn kinds(self) -> &'static [DataType] {
        match self {
            Self::Null => &[],
            Self::Text => &[DataType::Text],
            Self::Bytes | Self::Other => &[DataType::Bytes],
            Self::Int | Self::Long => &[DataType::Integer],
            Self::Float | Self::Double => &[DataType::Float],
        }
    }
}

/// Returns the name of the class that Hadoop has for `codec`, if it has one.
pub fn codec_class(codec: Codec) -> Option<String> {
    name_of(&CODECS, codec).map(|name| format!("{CODEC_PACKAGE}{name}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// Each value is compressed by itself.
    Record(Codec),
    Block(Codec),
}

#[derive(Clone, Debug)]
pub struct Header {
    pub key: Writable,
    pub value: Writable,
    pub compression: Compression,
    pub sync: [u8; 16],
}

impl Header {
    /// Returns the header's bytes. The classes and the codec must be Hadoop's own.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.push(VERSION);
        for class in [self.key, self.value] {
            write_string(name_of(&WRITABLES, class).unwrap_or_default(), &mut out);
        }
        match self.compression {
            Compression::None => out.extend([0, 0]),
            Compression::Record(codec) | Compression::Block(codec) => {
                out.extend([1, u8::from(self.compression == Compression::Block(codec))]);
                write_string(&codec_class(codec).unwrap_or_default(), &mut out);
            }
        }
        let metadata_entries = 0_i32;
        out.extend(metadata_entries.to_be_bytes());
        out.extend(self.sync);
        out
    }

    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let [magic @ .., version] = read_array::<4>(input)?;
        if magic != MAGIC {
            return Err(invalid("it does not start with SEQ".into()));
        } else if version != VERSION {
            return Err(invalid(format!("its version is {version}, not {VERSION}")));
        }
        let key = named(&WRITABLES, &read_class(input)?).unwrap_or(Writable::Other);
        let value = named(&WRITABLES, &read_class(input)?).unwrap_or(Writable::Other);
        let compression = match read_array(input)? {
            [0, 0] => Compression::None,
            [1, 0] => Compression::Record(read_codec(input)?),
            [1, 1] => Compression::Block(read_codec(input)?),
            _ => return Err(invalid("its kind of compression is unknown".into())),
        };
        let metadata_entries = u32::from_be_bytes(read_array(input)?);
        for _ in 0..2 * u64::from(metadata_entries) {
            let length = vint::read(input)? as u64;
            io::copy(&mut input.take(length), &mut io::sink())?;
        }
        Ok(Self {
            key,
            value,
            compression,
            sync: read_array(input)?,
        })
    }
}

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

fn name_of<T: PartialEq>(table: &[(&'static str, T)], item: T) -> Option<&'static str> {
    table.iter().find(|row| row.1 == item).map(|row| row.0)
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    vint::write(text.len(), out);
    out.extend_from_slice(text.as_bytes());
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_class(input: &mut impl Read) -> io::Result<String> {
    let length = vint::read(input)?;
    if length > MAX_CLASS_NAME {
        return Err(invalid(format!("a class name claims {length} bytes")));
    }
    let mut name = vec![0; length];
    input.read_exact(&mut name)?;
    Ok(mrhost_core::escape::excerpt(&name, 200))
}

fn read_codec(input: &mut impl Read) -> io::Result<Codec> {
    let class = read_class(input)?;
    let codec = class.strip_prefix(CODEC_PACKAGE);
    let codec = codec.and_then(|name| named(&CODECS, name));
    codec.ok_or_else(|| invalid(format!("its codec {class} is not supported")))
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}
