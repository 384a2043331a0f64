import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import io.unitycatalog.server.security.SecurityConfiguration;
import io.unitycatalog.server.security.SecurityContext;
import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;

/**
 * Runs the open-source Unity Catalog server on loopback: {@code CatalogServer PORT PRINCIPAL...}.
 * Each principal's bearer token is written to {@code PRINCIPAL.token} in the working directory.
 */
public final class CatalogServer {
  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    UnityCatalogServer catalog = UnityCatalogServer.builder().port(port).build();
    confineToLoopback(catalog, port);

    // Signing with the key that the server just generated saves running an identity provider.
    Path conf = Path.of("etc", "conf");
    var signer = new SecurityContext(conf, new SecurityConfiguration(conf), "server", "internal");
    for (int i = 1; i < args.length; i++) {
      String token = signer.createAccessToken(args[i], Duration.ofDays(1));
      Files.writeString(Path.of(args[i] + ".token"), token);
    }

    catalog.start();
    Thread.currentThread().join();
  }

  /** The server listens on every interface and has no setting to change that. */
  private static void confineToLoopback(UnityCatalogServer catalog, int port) throws Exception {
    Server server = (Server) field(UnityCatalogServer.class, "server").get(catalog);
    var loopback = new InetSocketAddress(InetAddress.getByName("127.0.0.1"), port);
    for (ServerPort listener : server.config().ports()) {
      field(ServerPort.class, "localAddress").set(listener, loopback);
    }
  }

  private static Field field(Class<?> owner, String name) throws NoSuchFieldException {
    Field field = owner.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
