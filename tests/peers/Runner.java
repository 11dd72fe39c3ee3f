import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import java.util.Base64;

/**
 * Calls the main method of other classes on request, so that one JVM serves many tests.
 *
 * <p>A request is a line of base64: the class and its arguments, separated by NUL. A reply is a
 * line: "ok" and what the class printed, or "failed" and its exception, again in base64.
 */
public class Runner {
  public static void main(String[] unused) throws Exception {
    PrintStream replies = System.out;
    var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      String[] words = new String(Base64.getDecoder().decode(line), UTF_8).split("\0", -1);
      Object arguments = Arrays.copyOfRange(words, 1, words.length);
      var printed = new ByteArrayOutputStream();
      System.setOut(new PrintStream(printed, true, UTF_8));
      String status = "ok";
      try {
        Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
      } catch (InvocationTargetException thrown) {
        status = "failed";
        thrown.getCause().printStackTrace(System.out);
      }
      replies.println(status + " " + Base64.getEncoder().encodeToString(printed.toByteArray()));
    }
    // Hadoop may leave threads behind.
    System.exit(0);
  }
}
