// Gives the tests' scripts the package as an app has it.
import * as sheaf from "sheaf-client";

globalThis.sheaf = sheaf;
