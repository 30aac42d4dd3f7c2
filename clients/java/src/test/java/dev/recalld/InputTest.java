package dev.recalld;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.recalld.v1.ClearRequest;
import dev.recalld.v1.IngestRequest;
import dev.recalld.v1.Session;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class InputTest {
  private final CallSettings settings =
      new CallSettings("", "acme", "desk", Duration.ofSeconds(1), Duration.ZERO);

  @Test
  void defaultsFillOnlyWhatIsEmpty() {
    Session.Builder session = Session.newBuilder().setAppName("shop");
    ClearRequest filled = settings.fill(ClearRequest.newBuilder().setSession(session).build());
    assertEquals(session.setOrgId("acme").build(), filled.getSession());
    assertEquals(36, filled.getRequestId().length());
    assertEquals(filled, settings.fill(filled));
  }

  @Test
  void halfASurrogatePairIsRefused() {
    var transport = new Transport(null, "", 1000, settings);
    var request = IngestRequest.newBuilder().addMessages(Values.message("user", "🧠"));
    assertEquals("🧠", transport.prepare(request.build()).getMessages(0).getContent());
    request.addMessages(Values.message("user", "🧠".substring(0, 1)));
    assertRefused("content", () -> transport.prepare(request.build()));
  }

  @Test
  void metadataIsExactOrRefused() {
    assertEquals(0x1p60, Values.value(1L << 60).getNumberValue());
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    for (Object bad :
        List.of((1L << 53) + 1, Long.MAX_VALUE, Double.NaN, Map.of(1, 2), Duration.ZERO, cycle)) {
      assertRefused("metadata", () -> Values.metadata(Map.of("key", bad)));
    }
  }

  @Test
  void badSettingsAreRefusedByName() {
    assertRefused("address", RecalldClient.builder().address("http://localhost:1")::build);
    assertRefused("apiKey", RecalldClient.builder().apiKey("clé")::build);
    assertRefused("timeout", RecalldClient.builder().timeout(Duration.ZERO)::build);
    assertRefused("maxMessageBytes", RecalldClient.builder().maxMessageBytes(0)::build);
    assertRefused("keepalive", RecalldClient.builder().keepalive(Duration.ofSeconds(9))::build);
    assertRefused("tls.ca", () -> Tls.trusting(new byte[1]));
    var empty = Tls.trusting("-----BEGIN CERTIFICATE-----".getBytes(StandardCharsets.US_ASCII));
    assertRefused("tls", RecalldClient.builder().tls(empty)::build);
  }

  private static void assertRefused(String field, Executable action) {
    assertEquals(field, assertThrows(RecalldException.class, action).details().get("field"));
  }
}
