// Where `solar-stream up --http` listens, and a key with the right `browser` if it has keys.
export default { server: "http://127.0.0.1:8081", key: "none" };
