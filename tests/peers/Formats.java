import java.io.IOException;
import java.nio.file.Files;
import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.SequenceFile.Writer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.task.TaskAttemptContextImpl;

/**
 * Writes and reads files with Hadoop's own classes.
 *
 * <pre>
 * Formats write-sequence LINES FILE KEY_CLASS VALUE_CLASS NONE|RECORD|BLOCK CODEC
 * Formats read-sequence PATH SPLIT_SIZE      prints the two classes, then each record
 * Formats compress PLAIN FILE                the extension names the codec
 * Formats decompress FILE
 * </pre>
 */
public class Formats {
  private static final Configuration CONF = new Configuration();
  private static final CompressionCodecFactory CODECS = new CompressionCodecFactory(CONF);

  public static void main(String[] args) throws Exception {
    switch (args[0]) {
      case "write-sequence" -> writeSequence(args);
      case "read-sequence" -> readSequence(new Path(args[1]), Long.parseLong(args[2]));
      case "compress" -> compress(args[1], args[2]);
      case "decompress" -> {
        try (var in = codecOf(args[1]).createInputStream(Files.newInputStream(local(args[1])))) {
          in.transferTo(System.out);
        }
      }
      default -> throw new IllegalArgumentException("no command is named " + args[0]);
    }
  }

  private static java.nio.file.Path local(String path) {
    return java.nio.file.Path.of(path);
  }

  private static CompressionCodec codecOf(String path) {
    return CODECS.getCodec(new Path(path));
  }

  /** A short write and then a long one, for which the block codecs use different layouts. */
  private static void compress(String plain, String file) throws IOException {
    byte[] bytes = Files.readAllBytes(local(plain));
    try (var out = codecOf(file).createOutputStream(Files.newOutputStream(local(file)))) {
      int cut = Math.min(bytes.length, 1000);
      out.write(bytes, 0, cut);
      out.write(bytes, cut, bytes.length - cut);
    }
  }

  private static void writeSequence(String[] args) throws IOException {
    var conf = new Configuration(CONF);
    conf.setInt("io.seqfile.compress.blocksize", 5000);
    var metadata = new SequenceFile.Metadata();
    metadata.set(new Text("made by"), new Text("a test"));
    try (var writer =
        SequenceFile.createWriter(
            conf,
            Writer.file(new Path(args[2])),
            Writer.keyClass(parse(args[3], "00").getClass()),
            Writer.valueClass(parse(args[4], "00").getClass()),
            Writer.compression(CompressionType.valueOf(args[5]), CODECS.getCodecByName(args[6])),
            Writer.metadata(metadata),
            Writer.syncInterval(2000))) {
      for (String line : Files.readAllLines(local(args[1]))) {
        String[] fields = line.split("\t", -1);
        writer.append(parse(args[3], fields[0]), parse(args[4], fields[1]));
      }
    }
  }

  private static Writable parse(String type, String field) {
    return switch (type) {
      case "Null" -> NullWritable.get();
      case "Text" -> new Text(field);
      case "Bytes" -> new BytesWritable(HexFormat.of().parseHex(field.replace(" ", "")));
      case "Short" -> new ShortWritable(Short.parseShort(field));
      case "Int" -> new IntWritable(Integer.parseInt(field));
      case "Long" -> new LongWritable(Long.parseLong(field));
      case "Float" -> new FloatWritable(Float.parseFloat(field));
      case "Double" -> new DoubleWritable(Double.parseDouble(field));
      default -> throw new IllegalArgumentException("no class is named " + type);
    };
  }

  private static void readSequence(Path path, long splitSize) throws Exception {
    Job job = Job.getInstance(CONF);
    FileInputFormat.addInputPath(job, path);
    FileInputFormat.setMaxInputSplitSize(job, splitSize);
    var format = new SequenceFileInputFormat<Writable, Writable>();
    var context = new TaskAttemptContextImpl(job.getConfiguration(), new TaskAttemptID());
    var lines = new StringBuilder();
    for (InputSplit split : format.getSplits(job)) {
      try (var reader = format.createRecordReader(split, context)) {
        reader.initialize(split, context);
        while (reader.nextKeyValue()) {
          Writable key = reader.getCurrentKey();
          Writable value = reader.getCurrentValue();
          if (lines.isEmpty()) {
            lines.append(key.getClass().getSimpleName() + " " + value.getClass().getSimpleName());
          }
          lines.append("\n" + key + "\t" + value);
        }
      }
    }
    System.out.write(lines.toString().getBytes("UTF-8"));
  }
}
