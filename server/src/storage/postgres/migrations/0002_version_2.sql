-- From here on a group's state can have fields that a relay of version 1 would misread. That the
-- schema has this version keeps such relays out.

-- A commit's ciphertexts can outlast `groups.expired`, so retention looks for the oldest.
CREATE INDEX ON commits (group_id, seq) WHERE ciphertexts IS NOT NULL;
