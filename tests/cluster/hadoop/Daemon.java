import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.net.StandardSocketFactory;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.nodemanager.NodeManager;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;

/** Runs one server, prints "ready", and ends when its standard input does. */
public class Daemon {
  /** The variable by which the site files name a server's host, or a NameNode's id. */
  private static final String NODE = "test.node";

  public static void main(String[] args) {
    var ready = System.out;
    System.setOut(System.err);
    new Thread(Daemon::haltAtEndOfInput).start();
    try {
      start(args[0], Arrays.asList(args).subList(1, args.length));
      ready.println("ready");
    } catch (Throwable error) {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static void start(String role, List<String> args) throws Exception {
    switch (role) {
      case "kdc" -> Kdc.start(Path.of(args.get(0)), args.get(1), args.subList(2, args.size()));
      case "format" -> NameNode.format(on(args.get(0), new HdfsConfiguration()));
      case "namenode" ->
          NameNode.createNameNode(new String[0], on(args.get(0), new HdfsConfiguration()));
      case "datanode" -> startDataNode(args.get(0));
      case "yarn" -> startYarn(args);
      default -> throw new IllegalArgumentException("no such server: " + role);
    }
  }

  private static Configuration on(String node, Configuration conf) {
    conf.set(NODE, node);
    return conf;
  }

  private static void startDataNode(String host) throws Exception {
    var conf = on(host, new HdfsConfiguration());
    OwnAddress.host = host;
    conf.set("hadoop.rpc.socket.factory.class.default", OwnAddress.class.getName());
    // The NameNode starts at the same time.
    conf.setInt("ipc.client.connect.retry.interval", 250);
    conf.setInt("ipc.client.connect.max.retries", 240);
    var node = DataNode.createDataNode(new String[0], conf);
    while (!node.isDatanodeFullyStarted()) {
      if (!node.isDatanodeUp()) throw new IOException("the DataNode gave up");
      Thread.sleep(50);
    }
  }

  /** One JVM holds the ResourceManager and the NodeManagers, which saves three starts. */
  private static void startYarn(List<String> hosts) throws Exception {
    DefaultMetricsSystem.setMiniClusterMode(true);
    var manager = new ResourceManager();
    manager.init(new YarnConfiguration());
    manager.start();
    for (var host : hosts) {
      var node = new NodeManager();
      node.init(on(host, new YarnConfiguration()));
      node.start();
    }
    while (manager.getResourceScheduler().getNumClusterNodes() < hosts.size()) Thread.sleep(50);
  }

  /** The input also ends if the parent is killed, so that no server or container outlives it. */
  private static void haltAtEndOfInput() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException error) {
      error.printStackTrace();
    }
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    Runtime.getRuntime().halt(0);
  }

  /** A NameNode knows a DataNode by the address it calls from, which would be 127.0.0.1 for all. */
  public static class OwnAddress extends StandardSocketFactory {
    static String host;

    @Override
    public Socket createSocket() throws IOException {
      var socket = super.createSocket();
      socket.bind(new InetSocketAddress(host, 0));
      return socket;
    }
  }
}
