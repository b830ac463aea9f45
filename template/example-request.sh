# `npm start` prints this command, with the variables filled in.
curl -i "$SLUICE_URL/v1/ingest/readings" \
  -H "Authorization: Bearer $INGEST_TOKEN" \
  -H "Content-Type: application/json" \
  -d '[{"deviceId": "pump-1", "at": "2026-03-01T10:00:00Z", "value": 21.5}]'
