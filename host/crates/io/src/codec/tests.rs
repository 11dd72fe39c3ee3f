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

/// Returns a file of `data` in each framing that is read.
fn files(data: &[u8]) -> Vec<(Codec, Vec<u8>)> {
    let mut snappy_frames = snap::write::FrameEncoder::new(Vec::new());
    snappy_frames.write_all(data).unwrap();
    let snappy = snap::raw::Encoder::new().compress_vec(data).unwrap();
    let snappy_length = (snappy.len() as u32).to_be_bytes();
    let snappy_java = [
        members::SNAPPY_JAVA,
        &[0, 0, 0, 1, 0, 0, 0, 1],
        &snappy_length,
        &snappy,
    ];
    let lz4 = lz4_flex::block::compress(data);
    let lz4_length = (lz4.len() as u32).to_le_bytes();
    let written = Codec::ALL.map(|(_, codec)| (codec, compress(codec, data, 999)));
    let others = [
        (Codec::Lz4, lz4_frame(data)),
        (
            Codec::Lz4,
            [members::LZ4_LEGACY_FRAME, &lz4_length, &lz4].concat(),
        ),
        (Codec::Snappy, snappy_frames.into_inner().unwrap()),
        (Codec::Snappy, snappy_java.concat()),
    ];
    written.into_iter().chain(others).collect()
}

#[test]
fn padding_and_empty_files_hold_nothing() {
    let data = sample(30);
    for (codec, file) in files(&data) {
        assert_eq!(decompress(codec, b"").unwrap(), b"");
        for zeros in [0, 1, 3, 4, 7, 100_001] {
            let padded = [&file[..], &file, &vec![0; zeros]].concat();
            assert_eq!(
                decompress(codec, &padded).unwrap(),
                data.repeat(2),
                "{codec:?}"
            );
            let hidden = [&padded[..], b"trailing garbage"].concat();
            assert!(decompress(codec, &hidden).is_err(), "{codec:?} {zeros}");
        }
    }
}

#[test]
fn skippable_frames_are_passed_over() {
    let skippable = b"\x5e\x2a\x4d\x18\x02\0\0\0ab";
    for (codec, frame) in [
        (Codec::Zstd, compress(Codec::Zstd, b"x", 1)),
        (Codec::Lz4, lz4_frame(b"x")),
    ] {
        let file = [skippable, &frame[..], skippable, &frame, skippable].concat();
        assert_eq!(decompress(codec, &file).unwrap(), b"xx");
        assert!(decompress(codec, &file[..file.len() - 1]).is_err());
    }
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
    let empty_frame = |window_log: u8| [0x28, 0xb5, 0x2f, 0xfd, 0, (window_log - 10) << 3, 1, 0, 0];
    assert_eq!(decompress(Codec::Zstd, &empty_frame(31)).unwrap(), b"");
    let error = decompress(Codec::Zstd, &empty_frame(32)).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::OutOfMemory);
    assert!(Codec::Zstd.buffered_decoder(&empty_frame(28)[..]).is_err());
}
