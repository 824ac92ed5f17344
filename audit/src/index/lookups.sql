-- The indexes that only queries need. A new index gets them last, since one sort is faster than a million insertions.

CREATE INDEX by_ledger_id ON tool_call_ledger (ledger_id);
CREATE INDEX by_action ON tool_call_ledger (action_id) WHERE action_id IS NOT NULL;
-- With all that a scope tests, since one turn can have most of the rows.
CREATE INDEX by_turn ON tool_call_ledger (turn_id, id, agent, log, time_us) WHERE turn_id IS NOT NULL;
CREATE INDEX by_decision ON tool_call_ledger (authorization_decision_id) WHERE kind = 'ingested';
CREATE INDEX by_request ON tool_call_ledger (digest, log, agent, turn_id, outcome)
    WHERE kind IN ('refusal', 'forfeit');
CREATE INDEX by_asked ON tool_call_ledger (digest) WHERE kind = 'question';
CREATE INDEX by_party ON tool_call_ledger (log, agent, domain, outcome) WHERE kind = 'frame';
CREATE INDEX by_agent ON tool_call_ledger (log, agent) WHERE spent IS NOT NULL;
