import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.minikdc.MiniKdc;
import org.apache.kerby.kerberos.kerb.client.KrbClient;

/** A Kerberos server, with a keytab for each principal and a ticket cache for each user. */
class Kdc {
  /** `folder` has a krb5.conf that names `port`. Principals without a host are users. */
  static void start(Path folder, String port, List<String> principals) throws Exception {
    var conf = MiniKdc.createConf();
    conf.setProperty(MiniKdc.KDC_BIND_ADDRESS, "127.0.0.1");
    conf.setProperty(MiniKdc.KDC_PORT, port);
    var kdc = new MiniKdc(conf, Files.createDirectories(folder.resolve("kdc")).toFile());
    kdc.start();

    var services = principals.stream().filter(name -> name.contains("/")).toArray(String[]::new);
    kdc.createPrincipal(folder.resolve("services.keytab").toFile(), services);

    // Kerby's client stands in for kinit, which only root could install.
    var client = new KrbClient(kdc.getKrb5conf());
    client.setKdcHost("127.0.0.1");
    client.setKdcTcpPort(kdc.getPort());
    client.setAllowUdp(false);
    client.init();
    for (var user : principals) {
      if (user.contains("/")) continue;
      var keytab = folder.resolve(user + ".keytab").toFile();
      kdc.createPrincipal(keytab, user);
      var ticket = client.requestTgt(user + "@" + kdc.getRealm(), keytab);
      client.storeTicket(ticket, folder.resolve(user + ".ccache").toFile());
    }
  }
}
