use super::*;

fn sample(lines: u32) -> Vec<u8> {
    let line = |index: u32| format!("line {}\n", index.wrapping_mul(2_654_435_761) % 1000);
    (0..lines).map(line).collect::<String>().into_bytes()
}

fn compress(codec: Codec, data: &[u8], write_size: usize) -> Vec<u8> {
    let mut encoder = codec.encoder(Vec::new()).unwrap();
    for piece in data.chunks(write_size) {
        encoder.write_all(piece).unwrap();
    }
    encoder.finish().unwrap()
}

fn decompress(codec: Codec, data: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    let input = Box::new(io::Cursor::new(data.to_vec()));
    codec.decoder(input)?.read_to_end(&mut plain)?;
    Ok(plain)
}

fn lz4_frame(data: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn the_extension_names_the_codec() {
    for (_, codec) in Codec::ALL {
        let name = format!("a.txt{}", codec.extension());
        assert_eq!(Codec::for_path(Path::new(&name)), Some(codec));
    }
    assert_eq!(Codec::for_path(Path::new("A.GZ")), Some(Codec::Gzip));
    assert_eq!(Codec::for_path(Path::new("a.gz.txt")), None);
}

#[test]
fn every_member_is_read() {
    let members = [sample(40_000), Vec::new(), sample(3)];
    for (name, codec) in Codec::ALL {
        let file = members.each_ref().map(|data| compress(codec, data, 999));
        let plain = decompress(codec, &file.concat()).unwrap();
        assert!(plain == members.concat(), "{name}");
    }
    let file = members.each_ref().map(|data| lz4_frame(data)).concat();
    assert!(decompress(Codec::Lz4, &file).unwrap() == members.concat());
}

#[test]
fn the_size_of_writes_does_not_change_the_bytes() {
    let data = sample(40_000);
    for (name, codec) in Codec::ALL {
        let whole = compress(codec, &data, data.len());
        assert!(compress(codec, &data, 77) == whole, "{name}");
    }
}

#[test]
fn every_truncation_and_trailing_garbage_is_an_error() {
    let data = sample(30);
    let files = Codec::ALL.map(|(_, codec)| (codec, compress(codec, &data, 999)));
    for (codec, file) in files.into_iter().chain([(Codec::Lz4, lz4_frame(&data))]) {
        for cut in 1..file.len() {
            assert!(decompress(codec, &file[..cut]).is_err(), "{codec:?} {cut}");
        }
        let file = [&file[..], b"trailing garbage"].concat();
        assert!(decompress(codec, &file).is_err(), "{codec:?}");
    }
}

#[test]
fn a_block_may_have_several_chunks() {
    let block = |text: &[u8]| compress(Codec::Snappy, text, 9)[4..].to_vec();
    let file = [vec![0, 0, 0, 5], block(b"abc"), block(b"de"), vec![0; 4]].concat();
    assert_eq!(decompress(Codec::Snappy, &file).unwrap(), b"abcde");
}

#[test]
fn forged_lengths_and_windows_are_refused() {
    for codec in [Codec::Snappy, Codec::Lz4] {
        let error = decompress(codec, &[0x7f; 64]).unwrap_err();
        assert!(error.to_string().contains("a chunk claims"), "{error}");
    }
    let window_of_2_gib = [0x28, 0xb5, 0x2f, 0xfd, 0, 21 << 3, 1, 0, 0];
    let error = decompress(Codec::Zstd, &window_of_2_gib).unwrap_err();
    assert!(error.to_string().contains("too much memory"), "{error}");
}
