"""The `stuck` alert. It rests on one question: did the last steps and replies bring anything new?

The words
---------
    symptom    One way in which a step or a reply brought nothing, such as "the failure E came back". It has a *kind*
               (kinds.py) and a *key*, which says what must be equal for two sightings to belong together.
    streak     The sightings of one symptom within the last 40 steps, with the weight that they have gathered.
    evidence   The streaks' weights added up, each times the calibration's factor for its traits (traits.py).
               At about 0.9 the agent is called stuck.
    ceiling    The lap in which a cycle that repeats exactly is a loop, whatever the evidence says.
    episode    The time from that moment until the loop is over. It is one alert, whose `pattern` is the kind of
               symptom that weighs most.

What happens at a step
----------------------
1. The evidence is worn down (evidence.py). Every streak loses a share of its weight, the more so the more progress the
   step made. A streak ends outright when the step shows it to have been harmless, as when its failure is cured or new
   work is committed.
2. symptoms.py names the symptoms that the step shows. Most steps show one, since any result may come again.
3. Each symptom adds to its streak, along one ramp: the first sightings add nothing, because a few are normal in an
   investigation. They add less if something was changed in between, and only a share if the step has an exemption
   such as polling. Calls that the model issued together count once.
4. cycles.py counts the laps of any exact cycle. It knows no symptoms, so what those excuse or overlook is caught in the
   8th lap. Only a pause, a schedule or a number of runs that was asked for puts that off, and each only so far.
5. detector.py compares the evidence with the threshold (threshold.py). It opens an episode, which explain.py puts into
   words, or extends the open one. cost.py ties model requests to steps, so that only the loop's are charged.

What happens between steps
--------------------------
An agent can loop without any call: a goal is continued, a hook refuses its stop, teammates thank each other. turns.py
follows prompts, replies and requests, and replies.py finds each reply that did no work, whatever its words. Those form
a streak like any other, which the next step of real work ends. pace.py excuses turns that come on schedule. Two more
symptoms need no call: a message that repeats one sentence, and compaction after compaction.

How an episode ends
-------------------
It ends when progress has halved the evidence, after 8 steps of progress without a symptom, when a person speaks, when
the settings exempt it, or when a person marks it as wrong (dismissals.py). The evidence then starts again from nothing.
A machine's prompt ends nothing: not a schedule's, a script's, a hook's or a teammate's.

Why streaks, and not only cycles
--------------------------------
Real loops are untidy: each lap has other reads and other edits, and only the failure stays. Weights that add up over
several streaks catch these, while polling, paging and test-driven work keep making progress and wear them down.

The weights of the kinds are in kinds.py, and all other numbers in parameters.py.
"""
