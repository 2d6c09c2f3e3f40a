synod_add_layer(instance
  acceptor.cc candidate.cc instance.cc instance_members.cc instance_messages.cc learner.cc outbox.cc
  proposer.cc succession.cc)
