// What the package gives both under Node.js and in a browser.

export type {
  Account,
  LinkOptions,
  OfferLinkOptions,
  PhraseOptions,
  ProfileUpdate,
} from "./account.js";
export {
  Distrust,
  Event_Gap_Cause,
  GroupStatus,
  MessageState,
  Protection,
  Reason,
  SkipReason,
} from "./api.js";
export type {
  Attachment,
  Contact,
  Conversation,
  Custom,
  Device,
  Event,
  Group,
  Image,
  InviteLink,
  JoinRequest,
  Member,
  Message,
  Profile,
  Queued,
  Reaction,
  Reader,
  Skipped,
  TimelineRow,
} from "./api.js";
export type { AttachmentOptions, Attachments } from "./attachments.js";
export type { Api, State } from "./calls.js";
export type { Client, EventsOptions } from "./client.js";
export type { Contacts } from "./contacts.js";
export * from "./errors.js";
export type { FileInput, TransferOptions } from "./files.js";
export type {
  ConversationsOptions,
  CreateOptions,
  Groups,
  GroupUpdate,
  Outcome,
  Preferences,
} from "./groups.js";
export type { BackUpOptions, ExportOptions, History } from "./history.js";
export type { InviteLinkOptions, InviteLinks } from "./invites.js";
export type {
  HistoryOptions,
  MarkReadOptions,
  MessageRef,
  Messages,
  SearchOptions,
  SendOptions,
  Sent,
  TimelineOptions,
} from "./messages.js";
export type * from "./options.js";
export type { Readers } from "./readers.js";
