// Searches with a client that Maven generates from proto/. In this folder's parent:
//
//   mvn -q compile
//   java -cp 'target/classes:target/dependency/*' Search 127.0.0.1:50051 "red shoes"

import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import solar_stream.v1.SearchRequest;
import solar_stream.v1.SolarStreamGrpc;

public class Search {
  public static void main(String[] arguments) {
    var channel = Grpc.newChannelBuilder(arguments[0], InsecureChannelCredentials.create()).build();
    try {
      var request = SearchRequest.newBuilder().setQuery(arguments[1]).setK(3).build();
      for (var hit : SolarStreamGrpc.newBlockingStub(channel).search(request).getHitsList()) {
        System.out.println(hit.getId() + " " + hit.getTitle());
      }
    } finally {
      channel.shutdownNow();
    }
  }
}
