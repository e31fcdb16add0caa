/** The page's features, one after the other. They share a relay and the pages, to save time. */

import "./messenger/list.js";
import "./messenger/writing.js";
import "./messenger/files.js";
import "./messenger/groups.js";
import "./messenger/account.js";
