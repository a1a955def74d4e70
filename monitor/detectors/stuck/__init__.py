"""The `stuck` alert. It rests on one question: did the last steps bring anything new?

The words
---------
    symptom    One way in which a step brought nothing, such as "the failure E came back". It has a *kind* (kinds.py)
               and a *key*, which says what must be equal for two sightings to belong together: here, the failure.
    streak     The sightings of one symptom within the last 40 steps, with the weight that they have gathered.
    evidence   The streaks' weights added up. At about 0.9 the agent is called stuck.
    episode    The time from that moment until the loop is over. It is one alert, whose `pattern` is the kind of
               symptom that weighs most.

What happens at a step
----------------------
1. The evidence is worn down (evidence.py). Every streak loses a share of its weight, the more so the more progress the
   step made. A streak ends outright when the step shows it to have been harmless, as when its failure is cured.
2. symptoms.py names the symptoms that the step shows. Most steps show one, since any result may come again.
3. Each symptom adds to its streak. The first sightings add little or nothing, because three or four are normal in an
   investigation. They add less if something was changed in between, and only a share if the step has an exemption
   such as polling. Calls that the model issued together count once.
4. detector.py compares the evidence with the threshold (threshold.py). It opens an episode, which explain.py puts into
   words, or brings the cost of the open one up to date.

Three symptoms need no call: a message that repeats one sentence, the same words with no work in between, and
compaction after compaction. They are weighed in the same way when their item comes.

How an episode ends
-------------------
It ends when progress has halved the evidence, after 8 steps of progress without a symptom, when a person speaks, or
when a person marks it as wrong. The evidence then starts again from nothing. After a label of wrong, the symptoms of
that episode no longer count until a person speaks, and any other loop still alerts.

Why streaks and not cycles
--------------------------
Real loops are untidy: each lap has other reads and other edits, and only the failure stays. Weights that add up over
several streaks catch these, while polling, paging and test-driven work keep making progress and wear them down.

The weights of the kinds are in kinds.py, and all other numbers in parameters.py.
"""
