// In one process, so that the package is installed, and each browser started, only once.
import "./installed.mjs";
import "./loading.mjs";
import "./plugins.mjs";
import "./photo-editor.mjs";
import "./engines.mjs";
import "./tutorial.mjs";
