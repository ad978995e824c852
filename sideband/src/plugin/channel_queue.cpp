#include "plugin/channel_queue.hpp"

#include <algorithm>

namespace ptsb::plugin {

void ChannelQueue::make_room() {
  if (channels_.size() < channels_.capacity()) return;
  const std::size_t room = 2 * channels_.size() + 2;
  for (auto* list : {&new_, &queue_, &deferring_}) list->reserve(room);
  channels_.reserve(room);
}

void ChannelQueue::add(std::unique_ptr<Channel> channel) noexcept {
  new_.push_back(channel.get());
  channels_.push_back(std::move(channel));
}

void ChannelQueue::start_new() {
  // The one added first fetches last, and so wins a tie.
  while (!new_.empty()) {
    Channel* channel = new_.back();
    new_.pop_back();
    if (fetch(*channel) >= 0) {
      list_if_deferring(*channel);
      continue;
    }
    const auto slot = std::ranges::find(channels_, channel, &std::unique_ptr<Channel>::get);
    const std::unique_ptr<Channel> dropped = std::move(*slot);
    channels_.erase(slot);
  }
}

void ChannelQueue::wake(Channel& channel) {
  if (channel.state_ == Channel::State::not_started) std::erase(new_, &channel);
  if (channel.state_ != Channel::State::queued && !failed(channel)) fetch(channel);
}

bool ChannelQueue::failed(const Channel& channel) {
  return channel.state_ == Channel::State::failed;
}

void ChannelQueue::advance(std::uint64_t tsc, pt_image** image, const pt_event* event, FILE* stream,
                           std::uint32_t flags) {
  while (!queue_.empty() && queue_.front()->tsc_ <= tsc) {
    std::ranges::pop_heap(queue_, goes_later);
    Channel& channel = *queue_.back();
    queue_.pop_back();
    int status = 0;
    try {
      if (stream != nullptr) status = channel.print(stream, flags);
      if (status >= 0 && event != nullptr) {
        status = channel.apply(channel.primary_ ? image : nullptr, *event);
      }
    } catch (...) {
      enqueue(channel);
      throw;
    }
    if (status < 0) {
      channel.state_ = Channel::State::failed;
    } else {
      fetch(channel);
      list_if_deferring(channel);
    }
  }
}

void ChannelQueue::apply_deferred(pt_image** image, const pt_event& event) {
  if (deferring_.empty()) return;
  std::ranges::sort(deferring_, [](auto* one, auto* other) { return goes_later(other, one); });
  // By index, as a callback may add channels.
  for (std::size_t at = 0; at < deferring_.size(); ++at) {
    Channel& channel = *deferring_[at];
    if (failed(channel) || channel.apply_deferred(channel.primary_ ? image : nullptr, event) >= 0)
      continue;
    if (std::erase(queue_, &channel) != 0) std::ranges::make_heap(queue_, goes_later);
    channel.state_ = Channel::State::failed;
  }
  std::erase_if(deferring_, [](Channel* channel) {
    channel->is_listed_as_deferring_ = !failed(*channel) && channel->has_deferred_work();
    return !channel->is_listed_as_deferring_;
  });
}

void ChannelQueue::clear() {
  for (auto* list : {&new_, &queue_, &deferring_}) list->clear();
  channels_.clear();
}

bool ChannelQueue::goes_later(const Channel* one, const Channel* other) {
  if (one->state_ != other->state_) return one->state_ > other->state_;
  if (one->state_ == Channel::State::queued && one->tsc_ != other->tsc_) {
    return one->tsc_ > other->tsc_;
  }
  return one->fetch_number_ < other->fetch_number_;
}

int ChannelQueue::fetch(Channel& channel) {
  const int status = channel.fetch(channel.tsc_);
  channel.fetch_number_ = ++fetches_;
  if (status >= 0) {
    enqueue(channel);
  } else {
    channel.state_ = status == -pte_eos ? Channel::State::drained : Channel::State::failed;
  }
  return status;
}

void ChannelQueue::enqueue(Channel& channel) {
  channel.state_ = Channel::State::queued;
  queue_.push_back(&channel);
  std::ranges::push_heap(queue_, goes_later);
}

void ChannelQueue::list_if_deferring(Channel& channel) {
  if (channel.is_listed_as_deferring_ || !channel.has_deferred_work()) return;
  channel.is_listed_as_deferring_ = true;
  deferring_.push_back(&channel);
}

}  // namespace ptsb::plugin
