-- JSON: how far each rota of the sweep has come in verifying stored bytes.
ALTER TABLE store ADD COLUMN rotas TEXT NOT NULL DEFAULT '{}';
