trainer1: exec solar-stream worker trainer --chunks 1/2
trainer2: exec solar-stream worker trainer --chunks 2/2
indexer: exec solar-stream worker indexer
ranker: exec solar-stream worker ranker
builder: exec solar-stream worker builder
server: exec solar-stream serve
