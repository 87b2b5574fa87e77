import { defineConfig } from "vite";

// Vite would otherwise serve any file of the project, the host's data and token included.
export default defineConfig({ server: { fs: { deny: [".env", ".env.*", "*.{crt,pem}", "**/.git/**", "**/.tierhost/**"] } } });
