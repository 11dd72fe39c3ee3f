package org.apache.hadoop.io.compress;

import com.github.luben.zstd.Zstd;
import com.github.luben.zstd.ZstdInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/**
 * Stands in for Hadoop's class of this name, which needs a native library that the jars lack.
 *
 * <p>Both write plain frames with libzstd. The SequenceFile around the frames is Hadoop's own.
 */
public class ZStandardCodec implements CompressionCodec {
  public String getDefaultExtension() {
    return ".zst";
  }

  public CompressionOutputStream createOutputStream(OutputStream frames) {
    return new CompressionOutputStream(frames) {
      private final ByteArrayOutputStream plain = new ByteArrayOutputStream();
      private boolean finished;

      public void write(int oneByte) {
        plain.write(oneByte);
      }

      public void write(byte[] bytes, int start, int length) {
        plain.write(bytes, start, length);
      }

      public void finish() throws IOException {
        if (!finished) out.write(Zstd.compress(plain.toByteArray()));
        finished = true;
      }

      public void resetState() {
        plain.reset();
        finished = false;
      }
    };
  }

  public CompressionInputStream createInputStream(InputStream frames) throws IOException {
    return new CompressionInputStream(frames) {
      private InputStream plain = new ZstdInputStream(frames);

      public int read() throws IOException {
        return plain.read();
      }

      public int read(byte[] bytes, int start, int length) throws IOException {
        return plain.read(bytes, start, length);
      }

      public void resetState() throws IOException {
        plain = new ZstdInputStream(frames);
      }
    };
  }

  public CompressionOutputStream createOutputStream(OutputStream frames, Compressor unused) {
    return createOutputStream(frames);
  }

  public CompressionInputStream createInputStream(InputStream frames, Decompressor unused)
      throws IOException {
    return createInputStream(frames);
  }

  public Class<? extends Compressor> getCompressorType() {
    return null;
  }

  public Compressor createCompressor() {
    return null;
  }

  public Class<? extends Decompressor> getDecompressorType() {
    return null;
  }

  public Decompressor createDecompressor() {
    return null;
  }
}
