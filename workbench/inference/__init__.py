"""How sure a finding is: intervals, stability selection, and audits of other tools' answers."""
