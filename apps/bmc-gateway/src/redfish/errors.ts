/** Errors in the terms of DMTF's Base message registry (DSP0266, "Error responses"). */

const REGISTRY = 'Base.1.22';

/** Each message's HTTP status. Clients act on its ID and arguments; the text is for people. */
const MESSAGES = {
  NoValidSession: [401, 'The user name or password is missing or wrong.'],
  ResourceMissingAtURI: [404, "There is no resource at '%1'."],
  OperationNotAllowed: [405, 'This resource does not take that HTTP method.'],
  MalformedJSON: [400, 'The body is not valid JSON.'],
  UnrecognizedRequestBody: [400, 'The body must be a JSON object.'],
  PayloadTooLarge: [413, 'The body is too large.'],
  HeaderInvalid: [415, "The header '%1' is not acceptable."],
  NoOperation: [400, 'The body names nothing to change.'],
  PropertyUnknown: [400, 'This resource has no property %1.'],
  PropertyNotWritable: [400, 'The property %1 cannot be changed.'],
  PropertyValueTypeError: [400, "'%1' is of the wrong type for the property %2."],
  PropertyValueNotInList: [400, "'%1' is not a value of the property %2."],
  ActionParameterMissing: [400, 'The action %1 needs the parameter %2.'],
  ActionParameterUnknown: [400, 'The action %1 has no parameter %2.'],
  ActionParameterValueNotInList: [400, "'%1' is not a value of the parameter %2 of the action %3."],
  ServiceTemporarilyUnavailable: [503, 'The service is unavailable. Try again in %1 seconds.'],
  InternalError: [500, 'The request failed.'],
} as const;

export class RedfishError extends Error {
  override readonly name = 'RedfishError';
  readonly status: number;

  constructor(
    readonly id: keyof typeof MESSAGES,
    readonly args: readonly string[] = [],
    /** The cause, or what to do about it. */
    readonly detail?: string,
    status?: number,
  ) {
    const [usualStatus, template] = MESSAGES[id];
    super(template.replace(/%(\d)/g, (_, position: string) => args[Number(position) - 1] ?? ''));
    this.status = status ?? usualStatus;
  }

  body(): object {
    const code = `${REGISTRY}.${this.id}`;
    const message = this.detail ? `${this.message} ${this.detail}` : this.message;
    const info = {
      '@odata.type': '#Message.v1_3_0.Message',
      MessageId: code,
      Message: message,
      MessageArgs: this.args,
      MessageSeverity: 'Critical',
    };
    return { error: { code, message, '@Message.ExtendedInfo': [info] } };
  }
}

export const RETRY_AFTER_SECONDS = '2';

export const unavailable = (cause: string): RedfishError =>
  new RedfishError('ServiceTemporarilyUnavailable', [RETRY_AFTER_SECONDS], `Cause: ${cause}.`);

export const tooManyLogins = (): RedfishError =>
  new RedfishError(
    'ServiceTemporarilyUnavailable',
    [RETRY_AFTER_SECONDS],
    'Too many log-ins have failed.',
    429,
  );
