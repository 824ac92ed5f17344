//! Small enumerations that cross links and rest on disk as numbers. A number is never reused.

/// Declares an enumeration with its stored number and its public name.
macro_rules! coded {
    ($(#[$meta:meta])* $type:ident { $($(#[$doc:meta])* $variant:ident = $code:literal, $name:literal;)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum $type { $($(#[$doc])* $variant = $code,)* }

        impl $type {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The stored number.
            pub const fn code(self) -> u32 {
                self as u32
            }

            /// The variant stored as `code`, if there is one.
            pub const fn from_code(code: u32) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            /// What operators and auditors see.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

coded! {
    /// Why a request was refused. It goes to the refusal log, and no reply type can hold it.
    Reason {
        /// No token was given, and no agent has the caller's user.
        UnknownAgent = 1, "unknown_agent";
        /// The `Authorization` header names no agent.
        BadToken = 2, "bad_token";
        /// Not a request: bad HTTP, JSON, route, operation or arguments.
        Malformed = 3, "malformed";
        /// A body, batch or payload past its bound.
        Oversized = 4, "oversized";
        /// The law has no such domain.
        UnknownDomain = 5, "unknown_domain";
        /// The agent's `domains` do not list the domain.
        NotGranted = 6, "not_granted";
        /// The magnitude is 0, or above the domain's `max_magnitude` or the constant bound.
        Magnitude = 7, "magnitude";
        /// The path leaves the domain's root.
        OutsideRoot = 8, "outside_root";
        /// The path is hidden.
        Hidden = 9, "hidden";
        /// The path is protected, and the operation would change it.
        Protected = 10, "protected";
        /// The operation changes files, and the domain lacks `write = true`.
        ReadOnly = 11, "read_only";
        /// The membrane's signal for this agent is invalid.
        InvalidSignal = 12, "invalid_signal";
        /// The account has fewer units left than the action costs.
        Capacity = 13, "capacity";
        /// The account has used all its `actions`.
        Actions = 14, "actions";
        /// The action would pass the domain's own `capacity`.
        DomainCapacity = 15, "domain_capacity";
        /// The agent has used a domain that closes this one.
        Closed = 16, "closed";
        /// The agent has used this `Idempotency-Key` for another request.
        KeyReused = 17, "key_reused";
        /// A value does not fit its slot in a command, or its rule in a tool.
        Slot = 18, "slot";
        /// The TLS client showed no certificate, or one that the law does not name.
        UnknownCertificate = 19, "unknown_certificate";
        /// The law names the client's certificate, but it has expired or is not yet valid.
        ExpiredCertificate = 20, "expired_certificate";
        /// The domain's `methods` do not list the request's.
        Method = 21, "method";
        /// The request's path fits none of the domain's `paths`, or servers could disagree on where it leads.
        Path = 22, "path";
        /// The request has a header that an agent may not set in the domain.
        Header = 23, "header";
        /// The field that is the request's cost is missing, repeated or not a whole number.
        CostField = 24, "cost_field";
        /// The domain's `tools` do not list this one.
        Tool = 25, "tool";
        /// An operator denied it.
        Denied = 26, "denied";
        /// It needs an approval, and none came in time.
        Unapproved = 27, "unapproved";
        /// An operator has revoked the account.
        Revoked = 28, "revoked";
    }
}

coded! {
    /// How an authorized action ended.
    Status {
        /// It was performed.
        Done = 1, "done";
        /// The world said no, as for a missing file.
        Failed = 2, "failed";
        /// It met something out of scope that only the actuator could see, and the agent got the one fixed error.
        Withheld = 3, "withheld";
        /// It passed its deadline, and may or may not have happened.
        TimedOut = 4, "timed_out";
    }
}

coded! {
    /// What a retry can be told of an action's result.
    Kept {
        /// The action has no outcome.
        NoOutcome = 0, "no_outcome";
        /// Its effect is its record, so its result is `{}`.
        RecordOnly = 1, "record_only";
        /// Its result was written to the ring, where it may have expired.
        InRing = 2, "in_ring";
        /// Its result could not be kept.
        Lost = 3, "lost";
    }
}

coded! {
    /// What an operator's ruling orders.
    Act {
        /// A waiting request may go on to its verdict.
        Approve = 1, "approve";
        /// It is IMPOSSIBLE.
        Deny = 2, "deny";
        /// The agent's requests are held.
        Pause = 3, "pause";
        /// They are held no longer. It is a check-in as well.
        Resume = 4, "resume";
        /// The operator has looked, so the brakes start afresh.
        CheckIn = 5, "check_in";
        /// The account is sealed for good.
        Revoke = 6, "revoke";
    }
}

impl Act {
    /// Whether it answers a question.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Approve | Self::Deny)
    }
}

coded! {
    /// Why a question ended with no ruling.
    Cause {
        /// Nobody answered in time.
        TimedOut = 1, "timed_out";
        /// The agent hung up, or its account was revoked.
        Withdrawn = 2, "withdrawn";
        /// The pipeline stopped.
        Stopped = 3, "stopped";
    }
}

coded! {
    /// Why a ruling is not good.
    Rejection {
        /// Its signature is not that of one of the law's operators.
        Signature = 1, "it is not signed by one of the law's operators";
        /// It is for another law, start or term, or for no agent.
        Elsewhere = 2, "it is for another law, start, agent or term";
        /// Its expiry has passed, or lies too far ahead.
        Expired = 3, "it is out of date";
        /// Its nonce has been used.
        Used = 4, "it has been used already";
        /// It names a question that does not wait, or another request.
        NotWaiting = 5, "no such request waits";
    }
}
