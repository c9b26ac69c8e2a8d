-- JSON: how far the sweep has come in putting vars, notes and volumes under the present encryption key.
ALTER TABLE store ADD COLUMN text_round TEXT;
