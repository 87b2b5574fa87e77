use strict;
use warnings;

sub count {
    my ($input, $ctx) = @_;
    my $record = $ctx->records->get('global', 'counters', 'visits');
    my $visits = ($record->{doc} // 0) + 1;
    $ctx->records->put('global', 'counters', 'visits', $visits, { version => $record->{version} });
    return $visits;
}
