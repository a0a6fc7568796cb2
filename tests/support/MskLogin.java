import java.nio.file.*;
import java.util.Map;
import java.security.*;
import javax.security.auth.Subject;
import javax.security.auth.callback.CallbackHandler;
import javax.security.auth.spi.LoginModule;
import javax.security.sasl.*;

/** Lets a broker speak AWS_MSK_IAM. It signs anyone in as "iam", and saves what they sent. */
public class MskLogin implements LoginModule, SaslServerFactory {
    static final String NAME = "AWS_MSK_IAM";
    static Path saved;

    static {
        Security.addProvider(new Provider(NAME, "1", NAME) {
            { put("SaslServerFactory." + NAME, MskLogin.class.getName()); }
        });
    }

    public void initialize(Subject s, CallbackHandler h, Map<String, ?> state, Map<String, ?> options) {
        saved = Path.of((String) options.get("saved"));
    }

    public boolean login() { return true; }
    public boolean commit() { return true; }
    public boolean abort() { return false; }
    public boolean logout() { return true; }
    public String[] getMechanismNames(Map<String, ?> properties) { return new String[] {NAME}; }

    public SaslServer createSaslServer(String m, String p, String s, Map<String, ?> o, CallbackHandler h) {
        return new SaslServer() {
            boolean complete;

            public byte[] evaluateResponse(byte[] sent) throws SaslException {
                try {
                    Files.write(saved, sent);
                } catch (java.io.IOException error) {
                    throw new SaslException("cannot save", error);
                }
                complete = true;
                return "{\"version\": \"2020_10_22\", \"request-id\": \"1\"}".getBytes();
            }

            public String getMechanismName() { return NAME; }
            public boolean isComplete() { return complete; }
            public String getAuthorizationID() { return "iam"; }
            public byte[] unwrap(byte[] bytes, int start, int length) { return bytes; }
            public byte[] wrap(byte[] bytes, int start, int length) { return bytes; }
            public Object getNegotiatedProperty(String name) { return null; }
            public void dispose() {}
        };
    }
}
