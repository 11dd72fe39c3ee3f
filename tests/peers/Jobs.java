import java.io.IOException;
import java.util.HexFormat;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.NullWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/**
 * The jobs that mrhost is compared with, on Hadoop's local runner.
 *
 * <pre>
 * Jobs splits INPUT [PROPERTY=VALUE]...
 * Jobs identity|key-value|word-count|typed INPUT OUTPUT [PROPERTY=VALUE]...
 * </pre>
 */
public class Jobs {
  public static void main(String[] args) throws Exception {
    boolean planOnly = args[0].equals("splits");
    Job job = Job.getInstance(configuration(args, planOnly ? 2 : 3));
    FileInputFormat.addInputPath(job, new Path(args[1]));
    if (planOnly) {
      printSplits(job);
      return;
    }
    choose(args[0], job);
    FileOutputFormat.setOutputPath(job, new Path(args[2]));
    if (!job.waitForCompletion(false)) {
      throw new IOException("the job failed; the cause is on standard error");
    }
  }

  private static Configuration configuration(String[] args, int firstProperty) {
    var conf = new Configuration();
    // The local runner otherwise uses one core, 32 MiB blocks, and polls every five seconds.
    int cores = Runtime.getRuntime().availableProcessors();
    conf.setInt("mapreduce.local.map.tasks.maximum", cores);
    conf.setInt("mapreduce.local.reduce.tasks.maximum", cores);
    conf.set("fs.local.block.size", Integer.toString(64 * 1024 * 1024));
    conf.setInt("mapreduce.client.completion.pollinterval", 10);
    for (int index = firstProperty; index < args.length; index++) {
      String[] property = args[index].split("=", 2);
      conf.set(property[0], property[1]);
    }
    return conf;
  }

  private static void printSplits(Job job) throws IOException {
    for (InputSplit split : new TextInputFormat().getSplits(job)) {
      var file = (FileSplit) split;
      System.out.printf("%s\t%d\t%d\n", file.getPath().getName(), file.getStart(), file.getLength());
    }
  }

  private static void choose(String name, Job job) {
    switch (name) {
      case "identity" -> {}
      case "key-value" -> {
        job.setInputFormatClass(KeyValueTextInputFormat.class);
        job.setOutputKeyClass(Text.class);
      }
      case "word-count" -> {
        job.setMapperClass(Tokenizer.class);
        job.setCombinerClass(LongSumReducer.class);
        job.setReducerClass(LongSumReducer.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(LongWritable.class);
      }
      case "typed" -> {
        job.setMapperClass(Parser.class);
        job.setOutputKeyClass(parse(job.getConfiguration().get("key"), "00").getClass());
        job.setOutputValueClass(parse(job.getConfiguration().get("value"), "00").getClass());
      }
      default -> throw new IllegalArgumentException("no job is named " + name);
    }
  }

  private static Writable parse(String type, String field) {
    return switch (type) {
      case "none" -> NullWritable.get();
      case "text" -> new Text(field);
      case "bytes" -> new BytesWritable(HexFormat.of().parseHex(field));
      case "int" -> new LongWritable(Long.parseLong(field));
      case "float" -> new DoubleWritable(Double.parseDouble(field));
      default -> throw new IllegalArgumentException("no type is named " + type);
    };
  }

  public static class Tokenizer extends Mapper<LongWritable, Text, Text, LongWritable> {
    private static final LongWritable ONCE = new LongWritable(1);
    private final Text token = new Text();

    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      var tokens = new StringTokenizer(line.toString());
      while (tokens.hasMoreTokens()) {
        token.set(tokens.nextToken());
        context.write(token, ONCE);
      }
    }
  }

  /** Reads "key|value" as the types that the properties "key" and "value" name, as probe does. */
  public static class Parser extends Mapper<LongWritable, Text, Writable, Writable> {
    @Override
    protected void map(LongWritable offset, Text line, Context context)
        throws IOException, InterruptedException {
      String[] fields = line.toString().split("\\|", -1);
      Configuration conf = context.getConfiguration();
      context.write(
          parse(conf.get("key"), fields[0]), parse(conf.get("value"), fields[fields.length - 1]));
    }
  }
}
